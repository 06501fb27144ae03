"""Mail, webhooks, report files and metrics, all made from the store."""
