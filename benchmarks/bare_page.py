"""Baseline Streamlit page for the dashboard benchmark: one widget and one chart of 200 points."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st

st.title("Bare")
x, y = np.random.default_rng(list(st.text_input("Formula").encode())).normal(size=(2, 200))
st.plotly_chart(go.Figure(go.Scatter(x=x, y=y, mode="markers")), key="chart")
