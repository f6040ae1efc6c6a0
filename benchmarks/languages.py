"""Languages that the starter adapter was not trained on, with it and without.

The speech is synthetic, by the program espeak-ng: in air, and as simulated heliox at 200 m.
"""

import subprocess
import tempfile
from pathlib import Path

from benchmarks.common import print_header, print_row
from helivox.acoustics.gas import Shift
from helivox.condition import NO_ADAPTER, Condition
from helivox.pipeline import Pipeline
from helivox.pipeline.conversion import simulate
from helivox.recognition.local import LocalRecogniser
from helivox.scoring.error_rates import Errors, score
from helivox.transcript import Segment

SENTENCES = {
    "de": (
        "Ich verlasse jetzt die Glocke und gehe zur Arbeit.",
        "Das Wasser ist heute sehr kalt.",
        "Bitte schicken Sie mir das andere Werkzeug nach unten.",
    ),
    "es": (
        "Estoy saliendo de la campana para ir al trabajo.",
        "El agua está muy fría esta mañana.",
        "Por favor, necesito otra herramienta aquí abajo.",
    ),
    "fr": (
        "Je quitte la cloche pour aller au travail.",
        "L'eau est très froide ce matin.",
        "Envoyez-moi un autre outil, s'il vous plaît.",
    ),
    "pt": (
        "Estou saindo do sino para ir ao trabalho.",
        "A água está muito fria esta manhã.",
        "Por favor, preciso de outra ferramenta aqui embaixo.",
    ),
    "it": (
        "Sto uscendo dalla campana per andare al lavoro.",
        "Questa mattina l'acqua è molto fredda.",
        "Per favore, mandatemi un altro attrezzo.",
    ),
    "ru": (
        "Я выхожу из колокола и иду на работу.",
        "Сегодня утром вода очень холодная.",
        "Пожалуйста, отправьте мне другой инструмент.",
    ),
}


def main(model: str = "openai/whisper-base") -> None:
    print_header("speech", "adapter", "language given", "right language", "clips", "CER")
    with tempfile.TemporaryDirectory() as folder, LocalRecogniser.load(model) as recogniser:
        pipeline, clips = Pipeline(recogniser), {"air": [], "heliox": []}
        for language, sentences in SENTENCES.items():
            for index, text in enumerate(sentences):
                air, heliox = (Path(folder, f"{language}{index}{name}.wav") for name in clips)
                subprocess.run(
                    ["espeak-ng", "-v", language, "-s", "150", "-w", air, text], check=True
                )
                simulate(air, heliox, Shift.at(200))
                clips["air"].append((air, language, text))
                clips["heliox"].append((heliox, language, text))
        for name, own in clips.items():
            for adapter in NO_ADAPTER, None:
                for told in False, True:
                    right, total = 0, Errors()
                    for path, language, text in own:
                        given = Condition(language=language if told else None, adapter=adapter)
                        heard = [
                            e for e in pipeline.transcribe(path, given) if isinstance(e, Segment)
                        ]
                        right += {segment.language for segment in heard} == {language}
                        total += score(text, " ".join(s.text for s in heard)).characters
                    print_row(name, adapter or "starter", told, right, len(own), total.percent)


if __name__ == "__main__":
    main()
