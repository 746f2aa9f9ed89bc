"""``oddrow review``: a local page whose queue is ranked again after each verdict."""
