"""The recipe `wmr2l`: learning from speech that nobody has transcribed."""
