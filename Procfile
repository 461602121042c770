web: gunicorn "dashboard.cli.server:create_wsgi_app()" --bind ${CASECAST_HOST:-0.0.0.0}:${PORT:-8050} --threads 8 --timeout 120
worker: casecast worker
