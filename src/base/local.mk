# Byte reader, raw system calls, page arena and error codes.
