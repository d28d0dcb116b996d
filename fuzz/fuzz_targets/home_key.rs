#![no_main]

corekeep_fuzz::target!(home_key);
