# The recipe of the shipped models, which `make models` runs. docs/model-card.md describes it.
# Each step leaves a file in done/, and is skipped while that is newer than those of its inputs.

# The share of the English with text that is used, and the lengths of what is synthesised.
SHARE ?= 1
MANDARIN_MINUTES ?= 90
SONG_MINUTES ?= 20
MUSIC_MINUTES ?= 140
# More settings for each training run, such as "init=default steps=4000".
DEFAULT ?=
WHISPER ?=
CORPUS ?= $(DATA)/corpus.csv
SOUND_FONT ?= /usr/share/sounds/sf2/FluidR3_GM.sf2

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
	$(SCRIPT)/split_voices.py $(DATA) . --share $(SHARE)
	$(SCRIPT)/make_songs.py probe.csv songs/train --minutes $(SONG_MINUTES)
	$(SCRIPT)/make_songs.py voices.csv songs/validation --split validation
	$(SCRIPT)/make_songs.py voices.csv songs/test --split test
	$(SCRIPT)/make_mandarin.py mandarin --minutes $(MANDARIN_MINUTES)
	$(SCRIPT)/make_music.py $(SOUND_FONT) noise/train/music --minutes $(MUSIC_MINUTES)
	$(FINISH)

# The first 100 Mandarin sentences are heard three times, each time with other changes to the sound.
done/probe: done/footage done/sounds
	$(EMOANIM) train-probe --data unsynced --noise noise/train -o probe.safetensors \
		$(addprefix --speech ,probe.csv songs/train $(wildcard $(foreach n,1 2 3,mandarin/00??.wav)) javased.csv)
	$(FINISH)

# Short lines and Mandarin are scarce, so they are a data set apart, which is drawn more often.
done/labels: done/probe
	$(EMOANIM) label voices.csv songs/train -o labelled --probe probe.safetensors
	$(EMOANIM) label $(CORPUS) mandarin -o scarce --probe probe.safetensors
	$(EMOANIM) label noise/train -o quiet --probe probe.safetensors
	$(FINISH)

# The default model hears the noise through its augmentation, and this one through the probe.
done/whisper: done/labels
	$(EMOANIM) train whisper --data labelled --data scarce --data quiet --workdir runs/whisper \
		"data.weights=[5,1,1]" data.probe=probe.safetensors scale.accumulate=4 $(WHISPER)
	$(FINISH)

done/default: done/labels
	$(EMOANIM) train default --data labelled --data scarce --workdir runs/default \
		"data.weights=[4,1]" "data.noise=[noise/train]" scale.accumulate=4 $(DEFAULT)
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

done/sync: done/labels
	$(EMOANIM) train-sync --data unsynced --speech labelled --zero-on grid-s1 -o $(ASSETS)/sync.safetensors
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
