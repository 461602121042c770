web: gunicorn "dashboard.cli.server:create_wsgi_app()" --bind 127.0.0.1:${PORT:-8050} --threads 8 --timeout 120
worker: casecast worker
