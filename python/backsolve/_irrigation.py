"""Water diverted for irrigation on the lower Yellow River, 1983 to 1995.

The figures are Huang and Hu's (2000), as tabulated by Huang, Wang, Wen, Yang, Shao and Wang, "Convergence analysis
of inverse iterative algorithms for neural networks with L1/2 penalty", J. China University of Petroleum 39(2), 2015.
"""

from ._arguments.tables import frozen

INPUT_NAMES = ("rain", "area", "quota_henan", "quota_shandong")  # mm, 10⁴ hm², m³/hm², m³/hm²
OUTPUT_NAME = "diversion"  # 10⁸ m³

# Shandong's quota for 1984 is printed as 418, a digit short. Nearly all quotas are multiples of 15, hence 4185.
PRINTED_QUOTA_1984 = 418

_TABLE = frozen(
    "the irrigation table",
    [
        (1983, 596, 101.3, 8355, 6150, 67.7),
        (1984, 704, 138.1, 7785, 4185, 66.8),
        (1985, 630, 134.1, 7410, 4065, 58.8),
        (1986, 381, 145.4, 8490, 5670, 89.1),
        (1987, 544, 150.4, 9780, 5055, 81.6),
        (1988, 432, 156.4, 9165, 5280, 89.8),
        (1989, 460, 174.2, 7050, 6900, 120.7),
        (1990, 850, 166.2, 8355, 4845, 85.2),
        (1991, 569, 195.3, 7830, 4405, 85.6),
        (1992, 514, 202.7, 7080, 5100, 100.6),
        (1993, 632, 221.5, 7185, 4155, 93.2),
        (1994, 694, 199.6, 6045, 4380, 79.3),
        (1995, 615, 192.3, 6150, 4455, 79.9),
    ],
)
YEARS, INPUTS, DIVERSION = _TABLE[:, 0], _TABLE[:, 1:5], _TABLE[:, 5]
