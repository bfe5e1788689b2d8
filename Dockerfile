FROM python:3.15-slim
# .dockerignore is the allow-list of what is copied.
COPY . /src
RUN pip install --no-cache-dir /src && rm -r /src && useradd --create-home regkit
USER regkit
# Compile the solvers now, so that the first visitor does not wait for them.
RUN python -c "import regkit; regkit.warm_up()"
EXPOSE 8501
ENTRYPOINT ["regkit", "app", "--host=0.0.0.0", "--port=8501", "--public", "--no-browser"]
