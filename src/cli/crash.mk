# `unspool fix` and `unspool run`.
