# `unspool stack`.
