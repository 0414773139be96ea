"""The exam office's site: parsing requests and rendering pages. `server.serve` starts it."""
