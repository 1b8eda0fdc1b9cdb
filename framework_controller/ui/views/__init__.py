"""What each page shows, worked out from the mirror and the query of its address."""
