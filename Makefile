PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PF := $(BIN)/python -m pf_lightning
INSTALLED := $(VENV)/.installed

.PHONY: install demo test test-slow test-bolts lint table1 food101 bench bench-growth

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet 'pip>=25.1'
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

demo: $(INSTALLED)
	$(PF) fit --config demo

test: $(INSTALLED)
	$(BIN)/pytest

test-slow: $(INSTALLED)
	$(BIN)/pytest -m slow

# Without its dependencies, so that the overlay uses the environment's torch.
.bolts/.installed: $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --upgrade --target .bolts --group bolts
	touch $@

test-bolts: .bolts/.installed
	PF_BOLTS=.bolts $(BIN)/pytest -m bolts

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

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

# make bench [DATA=DIR]: without DATA it draws synthetic photos.
bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.speed $(if $(DATA),--data "$(DATA)")

bench-growth: $(INSTALLED)
	$(BIN)/python -m benchmarks.growth
