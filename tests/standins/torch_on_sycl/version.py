__version__ = "2.7.0+xpu"
hip = None
