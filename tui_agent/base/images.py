"""Scales an image down until servers take it. Only the agent's side imports this, as it needs Pillow."""

import base64
import io
import warnings

from tui_agent.base.errors import AgentError
from tui_agent.base.messages import Image

MOST_BYTES = 3_900_000  # As base64, just under the 5 MiB that Anthropic takes.
LONGEST_SIDE = 8000  # Anthropic's limit again.
SCALED_SIDE = 2000  # Servers scale to about this or less themselves.
FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def within_limits(image: Image, name: str) -> Image:
    """It blocks. An image that is within them is left exactly as it is."""
    from PIL import Image as Pillow
    from PIL import ImageOps

    data = base64.b64decode(image.base64)
    try:
        with warnings.catch_warnings(action="ignore"), Pillow.open(io.BytesIO(data), formats=FORMATS) as opened:
            if len(data) <= MOST_BYTES and max(opened.size) <= LONGEST_SIDE:
                return image
            opened.thumbnail((SCALED_SIDE, SCALED_SIDE))
            scaled = ImageOps.exif_transpose(opened).convert("RGBA")
    except Pillow.DecompressionBombError:
        raise AgentError(f"{name} has too many pixels to scale down. Make a smaller copy.") from None
    except (OSError, ValueError, SyntaxError):
        if len(data) <= MOST_BYTES:  # The server is the judge of it.
            return image
        raise AgentError(f"{name} is too large to send, and too damaged to scale down. Save it again.") from None

    kind, saved = "jpeg" if image.media_type == "image/jpeg" else "png", io.BytesIO()
    if kind == "png":  # Text in a screenshot stays sharp.
        scaled.save(saved, kind, compress_level=3)
    if kind == "jpeg" or saved.tell() > MOST_BYTES:
        kind, saved = "jpeg", io.BytesIO()
        Pillow.alpha_composite(Pillow.new("RGBA", scaled.size, "white"), scaled).convert("RGB").save(
            saved, kind, quality=80
        )
    return Image(f"image/{kind}", base64.b64encode(saved.getvalue()).decode())
