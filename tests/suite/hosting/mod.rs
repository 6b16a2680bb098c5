//! Where Penstock runs: the local servers, Lambda, TLS and connection poolers.
