"""The Streamlit front end: server configuration, widgets, forms and the views of the pages."""
