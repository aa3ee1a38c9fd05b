# JIT registration.
