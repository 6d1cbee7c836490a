"""The rules that use cases share: who may do what, in which state, and what may be released."""
