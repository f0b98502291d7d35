"""The two servers, `serve` and `relay`, and the guards that they share."""
