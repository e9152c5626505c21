from .charts import plot as plot
from .effect_plots import plot_effects as plot_effects
from .effect_plots import plot_overlap as plot_overlap
from .page import write_report as write_report
from .paper import table as table
from .rule_plots import plot_gains as plot_gains
from .rule_plots import plot_partition as plot_partition
from .text import summary as summary
