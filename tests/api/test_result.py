from io import BytesIO

import numpy as np
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

from fewclick.core.errors import InputError


def test_a_result_plots_itself_for_a_notebook(quick_model, village, village_clicks, tmp_path):
    result = quick_model.predict(village)
    picture = result.plot()
    image = imread(BytesIO(picture._repr_png_()))[..., :3]
    middle = np.split(image, 3, axis=1)[1]
    for colour in result.classes.colours[:3]:
        assert (abs(middle - to_rgb(colour)) < 0.1).all(axis=-1).sum() > 1000
    assert result.plot(village_clicks).png != picture.png

    picture.save(tmp_path / "view.png")
    assert (tmp_path / "view.png").read_bytes() == picture.png
    with pytest.raises(InputError, match=r"must end in \.png"):
        picture.save(tmp_path / "scan.laz")
