# `unspool record` and `unspool report`.
