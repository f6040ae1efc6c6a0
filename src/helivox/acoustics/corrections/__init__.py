"""The corrections, which make helium speech sound as it would in air."""
