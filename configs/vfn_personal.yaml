# The sizes of the paper's VFN-Personal, grown from three days of at least 15 records.
# python -m pf_lightning simulate --config vfn_personal --photos DIR --out DIR2
people: 26
records: 300
mean_foods: 29
short_records: 15
