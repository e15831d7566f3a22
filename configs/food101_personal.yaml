# The sizes of the paper's Food101-Personal, grown from one week of over 20 records.
# python -m pf_lightning simulate --config food101_personal --photos DIR --out DIR2
people: 20
records: 300
mean_foods: 44
short_records: 21
