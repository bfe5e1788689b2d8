"""The dashboard: `streamlit run app.py`."""

from regkit.ui import shell

shell.main()
