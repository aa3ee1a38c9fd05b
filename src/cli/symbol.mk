# `unspool addr2line`.
