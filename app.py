"""The dashboard's entry point: navigation and theme. Start it with `ser app` or `streamlit run`."""

import streamlit as st

from ser_core.ui.assets import ROUTES
from ser_core.ui.middleware import MIDDLEWARE
from ser_core.ui.server import require_sign_in, start_warm_up
from ser_core.ui.text import display_errors

PAGE_TITLES_BY_SECTION = {
    "For researchers": {
        "boosting": "Boosting",
        "data": "Data",
        "evaluate": "Evaluate",
        "fusion": "Fusion",
        "compare": "Compare",
        "library": "Library",
    },
    "For clinicians": {"explain": "Explain a clip"},
    "For teachers and students": {"learn": "Learn", "papers": "Papers"},
}
# Inline SVG, because the browser would fetch a named Material icon from Google's servers.
ICON = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path stroke="#1B8A8F"
stroke-width="3" stroke-linecap="round" d="M3 10v4M9 3v18M15 7v10M21 10v4"/></svg>"""
STYLE = """<style>
[data-testid="stMainBlockContainer"] { padding: 4.2rem 2.2rem 3rem; max-width: 1500px; }
[data-testid="stSidebarHeader"] { height: 2rem; margin-bottom: 0; }
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] { gap: 0.6rem; }
[data-testid="stMain"] { container-type: inline-size; }
@container (width < 640px) { [data-testid="stColumn"] { min-width: 100% !important; } }
h1 { padding: 0.6rem 0 !important; }
[data-testid="stCaptionContainer"] { opacity: 0.8; }
</style>"""


def main() -> None:
    """Draw the navigation and run the requested page."""
    st.set_page_config("SER Explorer", ICON, "wide", initial_sidebar_state=340)
    pages = {
        section: [
            st.Page(f"pages/{name}.py", title=title, default=name == "boosting")
            for name, title in titles.items()
        ]
        for section, titles in PAGE_TITLES_BY_SECTION.items()
    }
    page = st.navigation(pages, position="top")
    st.html(STYLE)
    require_sign_in()
    with display_errors():
        page.run()
    start_warm_up()


app = st.App(main, routes=ROUTES, middleware=MIDDLEWARE)
