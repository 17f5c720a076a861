"""The numbers that every rasteriser here shares. They are gsplat's."""

SH_0 = 0.28209479177387814  # the constant spherical harmonic
NEAR_M = 0.01
BLUR_PX2 = 0.3  # added to each splat's variance, so that none falls between pixels
FRUSTUM_MARGIN = 0.15  # of the image's side: further out, a splat is shaped as it would be there
LEAST_ALPHA, MOST_ALPHA = 1 / 255, 0.999
LEAST_TRANSMITTANCE = 1e-4  # a pixel is finished before the splat that would take it below this
