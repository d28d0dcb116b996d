#![no_main]

corekeep_fuzz::target!(owner_key);
