"""The page at `/`: plain ES modules, with no build step."""
