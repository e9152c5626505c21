"""Where each number lies in the flat arrays that the kernels share."""

# How a node's rows get the labels that it splits on, and the rule that then judges a cut.
AS_GIVEN, INSTRUMENTAL_LABELS, RATIO_LABELS = range(3)
PLAIN_RULE, BALANCED_RULE, CLASS_RULE, LOGRANK_RULE = range(4)

# A row's terms, summed on each side of a cut. All but COUNT, SMALL and EVENT are weighted.
# The balanced rule counts the rows whose instrument Z is below the node's mean as SMALL.
LABEL, WEIGHT, COUNT, SMALL, Z, Z_SQUARED, EVENT, SQUARE = range(8)
# Labels that never change need only four terms, with their squares in this place.
FIXED_SQUARE = SMALL
# A probability forest's terms go on with each class's weight. A survival forest has these instead.
CLASSES = 4
TIME, FAILED = LABEL, FIXED_SQUARE

# `work.node` holds the terms' totals, and `work.least` the smallest child's rows and spread of Z.
FEWEST_ROWS, LEAST_SPREAD = range(2)

# A node of a tree. A row goes to CHILD if LOW <= its rank <= LOW + SPAN, and otherwise to the next
# node. LOW is 1 where missing values go right. A leaf is its own CHILD, and has a SPAN of -1 and
# its number in LOW. Nodes are referred to by their first element's position.
COLUMN, LOW, SPAN, CHILD = range(4)
NODE = 4

# A leaf's means begin with these two, which are both 0 in an empty leaf. The second is otherwise 1.
MEAN_WEIGHT, FILLED = range(2)

# How a column is screened: along a sorted list, by a histogram, or by a flag for each of its cuts.
LISTED, BINNED, FLAGGED = range(3)
BINNED_LEVELS = 16  # A column with more levels is listed.
STAGED = 64  # Positions of the sorted lists that are screened at a time.
WALKED = 4096  # Rows that go down a tree together.
BLOCK = 1024  # Rows whose leaves in many trees are listed together.
SOON = 12  # How many rows ahead to start loading. Arrays have room for four times as many.
