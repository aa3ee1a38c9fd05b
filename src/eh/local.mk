# libunspool-eh: the Itanium exception ABI.
