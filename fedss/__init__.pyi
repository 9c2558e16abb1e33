from fedss import counts as counts
from fedss import distributions as distributions
from fedss import pairwise as pairwise
from fedss import pooled as pooled
from fedss.creation import init as init
from fedss.demonstration import demo as demo
from fedss.errors import FedssError as FedssError
from fedss.models import Fitted as Fitted
from fedss.prediction import predict as predict
from fedss.prediction import show as show
from fedss.published import answers as answers
from fedss.reports.outputs import report as report
from fedss.simulation import simulate as simulate
from fedss_client.analyst.client import Analyst as Analyst
from fedss_client.site.checking import check as check
from fedss_client.site.contributing import contribute as contribute
from fedss_client.site.statement import ledger as ledger
from fedss_server.serving import serve as serve
from fedss_server.studies.asking import ask as ask
from fedss_server.studies.asking import close as close
from fedss_server.studies.coordination import cancel as cancel
from fedss_server.studies.coordination import invite as invite
from fedss_server.studies.coordination import revoke as revoke
from fedss_server.studies.coordination import start as start
from fedss_server.studies.coordination import status as status
from fedss_server.studies.dropping import drop as drop

__version__: str
