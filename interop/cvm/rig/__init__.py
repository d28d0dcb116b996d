"""What the tests build images from, and compare them with."""
