"""Technical: the module that repairs what breaks."""
