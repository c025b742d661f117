"""Where the letters of other alphabets sit on the keyboard, so that a shortcut works in any layout."""

LATIN = "`qwertyuiop[]asdfghjkl;'zxcvbnm,."
SHIFTED = '~QWERTYUIOP{}ASDFGHJKL:"ZXCVBNM<>'
LAYOUTS = (  # Key for key as above, with a space where there is no letter.
    "ёйцукенгшщзхъфывапролджэячсмитьбю",  # Russian
    "ґ        ў  ї і         є        ",  # What Ukrainian and Belarusian put in their places
    "  ςερτυθιοπ  ασδφγηξκλ  ζχψωβνμ  ",  # Greek
    "   קראטוןםפ  שדגכעיחלךף זסבהנמצתץ",  # Hebrew
    "ذضصثقفغعهخحجدشسيبلاتنمكطئءؤر ىةوز",  # Arabic
    " ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔ  ㅁㄴㅇㄹㅎㅗㅓㅏㅣ  ㅋㅌㅊㅍㅠㅜㅡ  ",  # Korean
)
_PLACES = {letter: place for layout in LAYOUTS for place, letter in enumerate(layout) if letter != " "}


def on_the_same_key(character: str) -> str:
    """As on a US keyboard. Any other character stays as it is."""
    if (place := _PLACES.get(character.lower())) is None:
        return character
    return (SHIFTED if character.isupper() else LATIN)[place]
