"""Learning motion from video: fitting the rules, training the flow, and choosing between them."""
