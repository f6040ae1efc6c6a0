"""Error rates and the text normalisations behind them."""
