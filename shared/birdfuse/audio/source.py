from pathlib import Path
from typing import BinaryIO

Source = Path | BinaryIO
