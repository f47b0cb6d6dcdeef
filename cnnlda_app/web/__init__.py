"""The dashboard. This process never imports torch: whatever needs it is a job."""
