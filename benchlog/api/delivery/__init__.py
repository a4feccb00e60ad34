"""The processes that store and deliver a measured program's journals, so that the program need not."""
