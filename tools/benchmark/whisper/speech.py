"""Sentences, and WAV files in which Piper's voices speak them."""

import importlib
import sys
import wave
from collections.abc import Sequence
from pathlib import Path

from development.downloads import from_hub
from development.environment import cached_folder, install_wheels

PIPER = "piper-tts==1.8.0"
VOICES = [f"en/en_US/{name}/medium/en_US-{name}-medium.onnx" for name in ("ljspeech", "john")]

CALIBRATING = """\
The ferry left the harbour before the fog had lifted.
Please remind me to call the dentist on Thursday morning.
How much flour do we need for two loaves of bread?
A narrow path leads from the village up to the old observatory.
She paid forty dollars for a ticket, and then missed the train.
Turn off the kitchen lights and lock the back door.
Most of the world's fresh water is frozen in glaciers.
I think we should wait until everyone has read the report.
The orchestra tuned their instruments while the hall slowly filled.
Why does the printer always jam when we are in a hurry?
His grandmother kept bees, and sold the honey at the market in Boston.
Heavy snow is expected in the mountains later this week.
""".splitlines()

JUDGED = """\
The library closes early on the first Monday of each month.
Could you send me the photographs from our trip to Portugal?
A small dog was barking at the ducks beside the pond.
We planted tomatoes, beans and peppers along the southern wall.
Set a timer for twenty five minutes.
The bridge was built in nineteen thirty two and is still in use.
Nobody expected the youngest player to win the final match.
What time does the next bus leave for the airport?
Add a pinch of salt, and stir until the sauce begins to thicken.
The doctor told him to rest and drink plenty of water.
Light from the sun takes about eight minutes to reach the earth.
My sister is learning to play the violin.
They walked along the beach, looking for shells and smooth stones.
The meeting has been moved to the large room on the third floor.
If it rains tomorrow, we will visit the museum instead.
An old map of the city hangs above the fireplace.
Remember to charge your phone before you go to sleep.
The company plans to open three new stores next year.
Owls hunt at night, and can hear a mouse beneath the leaves.
I would like a cup of coffee with milk and no sugar.
The children built a castle out of cardboard boxes.
Take the second turn on the left, just after the post office.
Her latest novel tells the story of a lighthouse keeper.
Is there a pharmacy near here that is open on Sundays?
The engine made a strange noise, so we stopped at a garage.
Farmers in the valley grow apples, pears and cherries.
He forgot his umbrella and came home completely soaked.
Scientists have discovered a new kind of frog in Brazil.
Thank you all for coming, and have a safe journey home.
The package should arrive within five business days.
""".splitlines()


def spoken(sentences: Sequence[str]) -> list[Path]:
    """The voices take turns. They add no noise, and so always sound the same."""
    names = [f"{index}.wav" for index in range(len(sentences))]

    def fill(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        sys.path.append(str(install_wheels(Path(sys.executable), [PIPER])))
        piper = importlib.import_module("piper")
        voices = [
            piper.PiperVoice.load(*(from_hub("rhasspy/piper-voices", n) for n in (v, f"{v}.json")))
            for v in VOICES
        ]
        steady = piper.SynthesisConfig(noise_scale=0, noise_w_scale=0)
        for index, sentence in enumerate(sentences):
            with wave.open(str(folder / names[index]), "wb") as file:
                voices[index % len(voices)].synthesize_wav(sentence, file, steady)

    folder = cached_folder("speech", [PIPER, *VOICES, *sentences], fill)
    return [folder / name for name in names]
