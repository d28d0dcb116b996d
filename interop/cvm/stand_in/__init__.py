"""Stand-ins for the hardware: the guest's driver, QEMU's confidential launch, and the chip."""
