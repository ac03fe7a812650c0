"""What the HTML pages share: templates, a stylesheet and charts. Nothing here knows a release."""
