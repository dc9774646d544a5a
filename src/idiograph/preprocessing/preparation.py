"""The constants by which a scan becomes ink. A model stores those that it was trained with."""

from dataclasses import dataclass

# Dpi tags are often missing or wrong, so the writing is its own ruler: pages are scaled until strokes lie
# this far apart along a line. It is the median of real pages at 300 dpi, where the papers' sizes hold.
STROKE_SPACING = 28


@dataclass(frozen=True)
class Preparation:
    """Lengths are in pixels. Darkness runs from 0 for the background's mean grey to 1 for the ink's."""

    # background.py
    polarity_side: int = 200  # of the thumbnail on which light writing is told from dark
    light_paper: float = 180  # a grey on which no writing is lighter still
    background_side: int = 300  # of the thumbnail on which the background is estimated
    background_closing: int = 5  # on that thumbnail, wider than any stroke
    bright_percentile: float = 95  # stands for the lit page
    desk_brightness: float = 0.6  # of the lit page's
    desk_edge: float = 0.15  # a step in log brightness
    least_lit_region: float = 0.2  # of the largest, to count as part of the page
    page_erosion: int = 5  # takes the page's own edge off the thumbnail
    sampled_pixels: int = 600_000
    min_contrast: float = 20  # grey levels
    max_ink_share: float = 0.45
    ink_darkness: float = 0.42  # a little towards the background, which keeps hairlines whole

    # deskew.py
    max_tilt: float = 14  # degrees
    slight_tilt: float = 0.25  # degrees, which are not worth resampling the page for
    tilt_points: int = 12_000
    tilt_surround: int = 101  # thousandths of the page, over which a profile's trend is taken off
    sideways_surround: int = 31  # at a scale where strokes lie 3 pixels apart
    sideways_ratio: float = 1.3  # of the energy of upright lines to that of level ones

    # rules.py
    rule_pens: float = 60  # no stroke runs straight for this many pen widths
    rules_across: float = 10  # the page is at most so many times as long as a rule
    rule_grey: float = 30  # of 255, that a rule leaves on a page a quarter the size
    rule_thickness: float = 1.25  # of the median rule's
    rule_percentile: float = 10  # stands for the rules' darkest grey
    darker_than_rule: float = 0.25  # of the range from the threshold to white
    rule_halo: int = 5

    # scale.py
    stroke_spacing: float = STROKE_SPACING
    ridge_spacing: float = 12  # at which ridges are sought
    ridge_blur: float = 0.095  # of the spacing
    fewest_gaps: int = 15
    narrowest_gaps: float = 0.1  # the quantiles between which gaps are averaged
    widest_gaps: float = 0.85
    runs_in_a_letter: float = 38  # the unit of the amount of ink
    line_blur_across: float = 32  # joins the letters of a line
    line_blur_down: float = 16
    faintest_line: float = 0.5  # of the median density of ink
    strokes_in_a_letter: float = 1.85  # fitted on pages whose text is known

    # ink.py, as it scales the page
    crops_to_writing: bool = True  # first, which is quicker, but moves the grid on which it is resampled
    dust_size: float = 0.25  # of the typical component's
    dust_pens: float = 3
    min_spacing: float = 5
    max_working_pixels: int = 60_000_000
    antialias_below: float = 0.75  # a scale
    antialias_blur: float = 0.35
    smoothing: float = 0.7
    margin: int = 16
    most_rescaling: float = 2

    # ink.py, as it tells writing from dots, dust and show-through
    stroke_reach: int = 7  # within which a stroke's own darkness is sought
    core_darkness: float = 0.65  # some pixel of a stroke has it, and none of show-through
    letters_in_a_spacing: float = 2  # a letter's shorter side fits into the spacing fewer times than this
    dots_in_a_spacing: float = 2.5  # a dot's longer side fits at least so many times
    most_solid_letter: float = 0.7  # of its box
    letter_reach: int = 40  # beyond it, a component belongs to no letter
    min_ink_pixels: int = 2500  # a short word

    # ink.py, as it drops the clutter that a model found
    clutter_probability: float = 0.5  # that some cell must pass
    usual_clutter: float = 0.4  # the quantile that stands for the page's own writing
    clutter_excess: float = 0.6  # of the way from there to certainty
    notable_clutter: float = 0.02  # of the ink
    least_writing: float = 0.25  # of the ink
    least_writing_pixels: int = 10_000


PREPARATION = Preparation()
