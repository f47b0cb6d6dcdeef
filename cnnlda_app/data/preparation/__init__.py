"""From a photograph to its organism alone: cut out, levelled and scaled. No labels are used."""

import cv2

cv2.setNumThreads(1)  # the images are small, and each has a thread of its own
