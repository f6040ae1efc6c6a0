"""The recognition pool: a Ray Serve application that answers the utterances in Redis."""
