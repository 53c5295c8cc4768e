"""Running code that a model wrote: in a scratch copy, cut off from the rest of the machine."""
