"""Networks and descriptors: from framed images to feature maps."""
