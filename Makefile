PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PF := $(BIN)/python -m pf_lightning
INSTALLED := $(VENV)/.installed

.PHONY: install demo demo-review test test-slow test-lowest test-bolts lint names table1 food101 bench bench-commands bench-growth bench-community bench-study

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --editable '.[dev]' $(PIP_OPTIONS)
	touch $@

demo: $(INSTALLED)
	$(PF) fit --config demo

demo-review: $(INSTALLED)
	$(PF) study demo runs/demo-study/plates.db

test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

# Every test, in a second environment that has each dependency but torch at its lower bound.
test-lowest:
	mkdir -p .venv-lowest
	sed -nE '/^dependencies/,/^]/s/^ *"([a-z0-9-]+)(\[.*\])?>=([0-9.]+).*/\1==\3/p' pyproject.toml \
		| grep -vE '^torch(vision)?=' > .venv-lowest/bounds.txt
	$(MAKE) $(or $(GOALS),test test-slow) VENV=.venv-lowest PIP_OPTIONS='--constraint .venv-lowest/bounds.txt'

# Without its dependencies, so that an overlay uses the environment's torch.
.bolts/.installed .runtimes/.installed: .%/.installed: $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --upgrade --target .$* --group $*
	touch $@

test-bolts: .bolts/.installed
	PF_BOLTS=.bolts $(BIN)/pytest -m bolts

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# After a change to the shipped vocabulary or to the default model.
names: $(INSTALLED)
	$(BIN)/python -m pf_lightning.encoders.rebuild_names

# make table1 DATA=DIR [ENCODER=name-or-file] [ROWS="a.yaml b.yaml"] [SETTING=full|reduced] [PEOPLE=3] [OUT=DIR]
table1: $(INSTALLED)
	$(PF) table1 --data "$(or $(DATA),$(error give DATA=DIR, a folder with patterns.csv and base/))" \
		$(if $(ENCODER),--encoder "$(ENCODER)") $(if $(SETTING),--setting $(SETTING)) \
		$(if $(PEOPLE),--people $(PEOPLE)) $(if $(OUT),--out "$(OUT)") $(foreach row,$(ROWS),--rows+ "$(row)")

# Downloads Food-101 (5 GB) into data/. Run again, it goes on from where it stopped.
FOOD101 := data/food101_personal
food101: $(INSTALLED)
	$(PF) simulate --config food101_personal --download food101 --photos data/food-101 --out $(FOOD101)
	$(PF) fit --config frozen_baselines --data.path $(FOOD101)/patterns.csv --data.base $(FOOD101)/base \
		--data.tuning $(FOOD101)/tuning.csv --out runs/food101 --resume

# make bench [DATA=DIR] [SIZE=short] [AVX2=1]: without DATA it draws synthetic photos.
bench: .runtimes/.installed
	PYTHONPATH=.runtimes $(BIN)/python -m benchmarks.speed $(if $(DATA),--data "$(DATA)") $(if $(SIZE),--size $(SIZE)) $(if $(AVX2),--avx2)

bench-commands: $(INSTALLED)
	$(BIN)/python -m benchmarks.commands

bench-growth: $(INSTALLED)
	$(BIN)/python -m benchmarks.growth

bench-community: $(INSTALLED)
	$(BIN)/python -m benchmarks.community_speed

bench-study: $(INSTALLED)
	$(BIN)/python -m benchmarks.study_speed
