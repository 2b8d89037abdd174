"""Local speaker segmentation in 10 s windows."""
