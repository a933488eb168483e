"""One module for each kind of evidence. Each follows `hometown.areas.interfaces.Evidence`."""
