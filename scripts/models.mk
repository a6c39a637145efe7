# The recipe of the shipped models, which `make models` runs. docs/model-card.md describes it.
# Each step leaves a file in done/, and is skipped while that is newer than those of its inputs.

# The lengths of what is synthesised.
MANDARIN_MINUTES ?= 20
SONG_MINUTES ?= 8
MUSIC_MINUTES ?= 100
# More settings for each training run, such as "init=default steps=4000".
DEFAULT ?=
WHISPER ?=
CORPUS ?= $(DATA)/corpus.csv
SOUND_FONT ?= /usr/share/sounds/sf2/FluidR3_GM.sf2

# Huge pages make a training step quicker on a CPU.
export GLIBC_TUNABLES ?= glibc.malloc.hugetlb=1

ASSETS := $(ROOT)/emoanim/assets
EMOANIM := $(BIN)/emoanim
SCRIPT := $(BIN)/python $(ROOT)/scripts
FINISH = @mkdir -p done && touch $@

.NOTPARALLEL:
.PHONY: all lips labellers
all: lips labellers
lips: done/card
labellers: done/sync done/signature done/solver done/recogniser done/auto

done/footage:
	$(EMOANIM) preprocess $(CORPUS) -o unsynced --no-sync
	sed -n '1p; s|^javased/|$(DATA)/&|p' $(DATA)/corpus.csv > javased.csv
	$(FINISH)

done/sounds:
	$(SCRIPT)/split_voices.py $(DATA) .
	$(SCRIPT)/make_songs.py probe.csv songs/train --minutes $(SONG_MINUTES)
	$(SCRIPT)/make_songs.py voices.csv songs/validation --split validation
	$(SCRIPT)/make_songs.py voices.csv songs/test --split test
	$(SCRIPT)/make_mandarin.py mandarin --minutes $(MANDARIN_MINUTES)
	$(SCRIPT)/make_music.py $(SOUND_FONT) music --minutes $(MUSIC_MINUTES)
	$(FINISH)

# The Mandarin is heard twice, each time with other changes to the sound.
done/probe: done/footage done/sounds
	$(EMOANIM) train-probe --data unsynced --noise noise/train --noise music -o probe.safetensors \
		$(addprefix --speech ,probe.csv songs/train mandarin mandarin javased.csv)
	$(FINISH)

# Each is a data set, so that training can draw the scarce ones more often.
SETS := voices short mandarin kokoro songs
WEIGHTS := 14,2,1.5,1.5,1
voices_INPUTS := voices.csv
songs_INPUTS := songs/train
short_INPUTS := $(CORPUS)
mandarin_INPUTS := mandarin.csv
kokoro_INPUTS := mandarin
# Everyday noise is named four times, so that it is drawn about as often as music.
NOISES := music noise/train noise/train noise/train noise/train

done/labelled-%: done/probe
	$(EMOANIM) label $($*_INPUTS) -o labelled/$* --probe probe.safetensors
	$(FINISH)

# The default model hears noise through its augmentation, and `whisper` through these records.
done/degraded: $(SETS:%=done/labelled-%)
	$(SCRIPT)/make_degraded.py $(SETS:%=labelled/%) --noise $(NOISES) --probe probe.safetensors -o degraded
	$(FINISH)

done/whisper: done/degraded
	$(EMOANIM) train whisper $(SETS:%=--data labelled/%) --data degraded --workdir runs/whisper \
		"data.weights=[$(WEIGHTS),14]" data.probe=probe.safetensors scale.accumulate=4 $(WHISPER)
	$(FINISH)

done/default: $(SETS:%=done/labelled-%)
	$(EMOANIM) train default $(SETS:%=--data labelled/%) --workdir runs/default \
		"data.weights=[$(WEIGHTS)]" "data.noise=[$(NOISES:%=%,)]" scale.accumulate=4 $(DEFAULT)
	$(FINISH)

done/shipped: done/default done/whisper
	cp probe.safetensors $(ASSETS)
	$(EMOANIM) export runs/default -o $(ASSETS)/default
	$(EMOANIM) export runs/whisper -o $(ASSETS)/whisper
	cd $(ROOT) && $(BIN)/python -m tests.inference.test_recorded
	$(FINISH)

done/card: done/shipped
	cd $(ROOT) && $(BIN)/python -m benchmarks.quality $(CURDIR) $(DATA) --test --card docs/model-card.md
	$(FINISH)

done/sync: done/labelled-voices
	$(EMOANIM) train-sync --data unsynced --speech labelled/voices --zero-on grid-s1 -o $(ASSETS)/sync.safetensors
	$(FINISH)

# The tracks are in the cache already.
done/javased: done/footage
	$(EMOANIM) preprocess javased.csv -o javased-faces --no-sync --cache unsynced/cache
	$(SCRIPT)/render_faces.py faces
	$(FINISH)

done/signature: done/javased
	$(SCRIPT)/fit_signature.py javased-faces -o $(ASSETS)/signature.safetensors
	$(FINISH)

done/solver: done/javased
	$(SCRIPT)/fit_solver.py faces javased-faces -o $(ASSETS)/solver.safetensors
	$(FINISH)

done/recogniser: done/javased
	$(EMOANIM) train-recogniser --data javased-faces --stills $(DATA)/ferplus_blendshapes.npz \
		--renders faces -o $(ASSETS)/recogniser.safetensors
	$(FINISH)

done/auto:
	$(SCRIPT)/fit_voice_emotions.py $(DATA)
	$(FINISH)
